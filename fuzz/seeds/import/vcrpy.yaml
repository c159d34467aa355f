interactions:
- request:
    body: '{"model": 1,
      "messages": []}'
    headers: &a {accept: ['*/*']}
    method: POST
    uri: "https://a.test\x2fv1/\
      messages"
  response:
    headers:
      content-encoding:
      - gzip
    status:
      code: 200
    body:
      string: !!binary |
        H4sIAAAAAAACA0stS80rsVLITS0uTkxPjS8uSSwq4UpJLEm0UqhWKqksSFWyUkKRVNKB8ZWsqpUyU0DyQLHk/LwSoElKVtGxtbVcXKnoxuYX4DY1v0AJqAUAIxgw1IoAAAA=
version: 1
