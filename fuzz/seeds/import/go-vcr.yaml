version: 2
interactions:
- id: 0
  request:
    body: '{"model": "m", "messages": []}'
    url: https://a.test/v1/messages
    method: POST
  response:
    code: 200
    body: |+
      event: message_start
      data: {"type":"message_start","message":{"id":"m","content":[]}}

      event: message_stop
      data: {"type":"message_stop"}

