// Holds a tool loop through each platform's TypeScript client, in runs of the control API.
// Usage: platforms.mjs TAPE. Prints, for each client and case, the last reply or the exception.

import { AnthropicBedrock, AnthropicBedrockMantle } from "@anthropic-ai/bedrock-sdk";
import { AnthropicFoundry } from "@anthropic-ai/foundry-sdk";
import { AnthropicVertex } from "@anthropic-ai/vertex-sdk";

/** @typedef {import("@anthropic-ai/sdk").Anthropic.MessageCreateParamsNonStreaming} Request */

const clients = {
  bedrock: { Client: AnthropicBedrock, model: "us.anthropic.claude-haiku-4-5-20251001-v1:0" },
  mantle: { Client: AnthropicBedrockMantle, model: "anthropic.claude-haiku-4-5" },
  vertex: { Client: AnthropicVertex, model: "claude-haiku-4-5@20251001" },
  foundry: { Client: AnthropicFoundry, model: "claude-haiku-4-5" },
};

const cases = [
  { stream: true },
  { stream: false },
  { stream: true, faults: ["status:429"] },
  { stream: true, faults: ["error:overloaded_error@thinking"] },
  { stream: false, maxTokens: 1500 },
];

/**
 * @param {(request: Request) => Promise<import("@anthropic-ai/sdk").Anthropic.Message>} ask
 * @param {Request} request
 */
async function converse(ask, request) {
  const { content } = await ask(request);
  const [call] = content.filter((block) => block.type === "tool_use");
  const { port } = /** @type {{ port: string }} */ (call.input);
  request.messages.push(
    { role: "assistant", content },
    { role: "user", content: [{ type: "tool_result", tool_use_id: call.id, content: port }] },
  );
  return (await ask(request)).content.find((block) => block.type === "text")?.text;
}

/** @type {Record<string, unknown[]>} */
const outcomes = {};
for (const [name, { Client, model }] of Object.entries(clients)) {
  outcomes[name] = [];
  for (const { stream, faults = [], maxTokens = 4096 } of cases) {
    const opening = { method: "POST", body: JSON.stringify({ tape: process.argv[2], faults }) };
    const opened = await fetch(`${process.env.MSGTAPE_URL}/_msgtape/runs`, opening);
    const run = /** @type {{ base_url: string, env: object }} */ (await opened.json());
    Object.assign(process.env, Object.fromEntries(Object.entries(run.env).filter(([, it]) => it)));
    const { messages } = new Client({ maxRetries: 0 });
    const outcome = converse(
      (request) => (stream ? messages.stream(request).finalMessage() : messages.create(request)),
      {
        model,
        max_tokens: maxTokens,
        thinking: { type: "enabled", budget_tokens: 2000 },
        tools: [{ name: "get_tide", input_schema: { type: "object" } }],
        messages: [{ role: "user", content: "When is high tide?" }],
      },
    ).catch((error) => {
      console.error(name, String(error));
      return error.constructor.name;
    });
    outcomes[name].push(await outcome);
    await fetch(run.base_url, { method: "DELETE" });
  }
}
console.log(JSON.stringify(outcomes));
