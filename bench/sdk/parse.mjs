// Accumulates one stream with the official SDK, and prints the seconds and the length of its text.

import Anthropic from "@anthropic-ai/sdk";

const client = new Anthropic();
const begun = performance.now();
const stream = client.messages.stream({
  model: "claude-sonnet-4-6",
  max_tokens: 1024,
  messages: [{ role: "user", content: "Go on." }],
});
const text = await stream.finalText();
console.log(`${(performance.now() - begun) / 1000} ${text.length}`);
