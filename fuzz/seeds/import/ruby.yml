---
http_interactions:
- request:
    method: post
    uri: https://a.test/v1/messages
    body:
      encoding: UTF-8
      string: '{"model": "m", "messages": []}'
  response:
    status:
      code: 200
    body:
      base64_string: ZXZlbnQ6IG1lc3NhZ2Vfc3RhcnQKZGF0YTogeyJ0eXBlIjoibWVzc2FnZV9zdGFydCIsIm1lc3NhZ2UiOnsiaWQiOiJtIiwiY29udGVudCI6W119fQoKZXZlbnQ6IG1lc3NhZ2Vfc3RvcApkYXRhOiB7InR5cGUiOiJtZXNzYWdlX3N0b3AifQoK
