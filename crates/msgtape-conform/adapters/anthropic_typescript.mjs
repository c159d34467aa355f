// A `msgtape conform client` adapter for the official TypeScript SDK: npm install @anthropic-ai/sdk
import { createInterface } from "node:readline";
import Anthropic from "@anthropic-ai/sdk";

const client = new Anthropic(); // reads ANTHROPIC_BASE_URL and ANTHROPIC_API_KEY
/** @type {Anthropic.Beta.BetaMessageParam[]} */
let history = [];

/** @param {{new: boolean, messages: any[], params: any, betas: string[], stream: boolean}} call */
async function send(call) {
  history = [...(call.new ? [] : history), ...call.messages];
  const params = {
    ...call.params,
    messages: history,
    betas: call.betas.length ? call.betas : undefined,
  };
  const message = call.stream
    ? await client.beta.messages.stream(params).finalMessage()
    : await client.beta.messages.create(params);
  history.push({ role: "assistant", content: message.content });
  return JSON.stringify({ message });
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(
    await send(JSON.parse(line)).catch((error) => JSON.stringify({ error: String(error) })),
  );
}
