# Stands for the API. Asked about a tide, it consults the advisor and calls the tool.
steps:
  - when: {user: tide at Brest}
    repeat: true
    reply:
      - thinking: Let me see… 🌊
      - advisor: Use the tide table.
      - tool: get_tide
        input: {port: Brest}
  - when: {model: claude}
    repeat: true
    reply: Noted.
