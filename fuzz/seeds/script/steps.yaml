steps:
  - reply:
      - thinking: &a The city is given.
      - advisor: *a
      - advisor_error: overloaded
      - tool: get_weather
        input: {city: Oslo, days: 0x1f, cache: "{{CWD}}/weather.json"}
    delta_chars: 3
  - expect: ["12"]
    reply: |
      It is 12 degrees.
    stop: max_tokens
    usage: {output_tokens: 4}
    fault: cut@text
  - when: {system: title}
    repeat: true
    reply: {block: {type: redacted_thinking, data: !!binary aGk=}}
    message: {model: m}
  - {status: 429, reply: Slow down, headers: {retry-after: 1}}
