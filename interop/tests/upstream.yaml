# Stands for the API. Asked about a tide, it consults the advisor and calls the tool.
steps:
  - when: {user: tide at Brest}
    repeat: true
    headers: {anthropic-organization-id: 0a1b2c3d-1111-4222-8333-4e5f6a7b8c9d}
    reply:
      # Like a real signature, this one holds the organization's id.
      - block:
          type: thinking
          thinking: Let me see… 🌊
          signature: EjBhMWIyYzNkLTExMTEtNDIyMi04MzMzLTRlNWY2YTdiOGM5ZHN5bnRoZXRpYyBzaWduYXR1cmUu
      - advisor: Use the tide table.
      - tool: get_tide
        input: {port: Brest}
  - when: {model: claude}
    repeat: true
    reply: Noted.
