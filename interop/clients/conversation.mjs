// Holds a conversation through the TypeScript SDK, and prints each reply as a line of JSON.

import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";

const client = new Anthropic();

const settings = {
  model: "claude-sonnet-4-6",
  max_tokens: 4096,
  betas: ["advisor-tool-2026-03-01"],
  thinking: /** @type {const} */ ({ type: "enabled", budget_tokens: 2000 }),
};

/** @type {Anthropic.Beta.BetaMessageParam} */
const question = { role: "user", content: "When is high tide at Brest?" };

/** @type {Anthropic.Beta.BetaAdvisorTool20260301} */
const advisor = { type: "advisor_20260301", name: "advisor", model: "claude-opus-5-5" };

const getTide = betaTool({
  name: "get_tide",
  description: "Gives the time of high water.",
  inputSchema: { type: "object", properties: { port: { type: "string" } }, required: ["port"] },
  run: ({ port }) => `06:12 in ${port}`,
});

async function byHand() {
  const messages = [question];
  const ask = async () => {
    const request = { ...settings, tools: [getTide, advisor], messages };
    const reply = await client.beta.messages.stream(request).finalMessage();
    messages.push({ role: "assistant", content: reply.content });
    console.log(JSON.stringify(reply));
    return reply;
  };

  const [call] = (await ask()).content.filter((block) => block.type === "tool_use");
  const content = await getTide.run(getTide.parse(call.input));
  messages.push({
    role: "user",
    content: [{ type: "tool_result", tool_use_id: call.id, content }],
  });
  await ask();
  messages.push({ role: "user", content: "Thank you." });
  await ask();
}

async function toolRunner() {
  const request = { ...settings, tools: [getTide, advisor], messages: [question] };
  for await (const stream of client.beta.messages.toolRunner({ ...request, stream: true })) {
    console.log(JSON.stringify(await stream.finalMessage()));
  }
}

await (process.argv[2] === "tool_runner" ? toolRunner() : byHand());
