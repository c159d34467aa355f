// A user's app, which makes its client at import.

const { Anthropic } = require("@anthropic-ai/sdk");

const client = new Anthropic();

exports.ask = (content, { messages } = client) =>
  messages
    .stream({ model: "claude-sonnet-4-6", max_tokens: 1024, messages: [{ role: "user", content }] })
    .finalText();
