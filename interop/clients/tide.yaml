# What the tool runners are swept on.
steps:
  - reply:
      - thinking: The port is given, so the table will do.
      - advisor: Use the tide table.
      - text: I will look in the tide table.
      - tool: get_tide
        input: {port: Brest on the Penfeld}
  - reply:
      - thinking: The table has answered.
      - text: High tide at Brest is at 06:12.
