// A `msgtape conform client` adapter for Vercel's AI SDK: npm install ai @ai-sdk/anthropic
import { createInterface } from "node:readline";
import { createAnthropic } from "@ai-sdk/anthropic";
import { generateText, jsonSchema, streamText } from "ai";

const anthropic = createAnthropic({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v1` });
/** @type {any[]} */
let history = [];

/** The SDK has shapes of its own, so these three translate. @type {Record<string, (value: any) => any>} */
const { toTool, toMessage, toBlock } = {
  toTool: ({ name, type, model, description, input_schema }) =>
    [name, type ? anthropic.tools.advisor_20260301({ model }) : { description, inputSchema: jsonSchema(input_schema) }],
  toMessage: ({ role, content }) => typeof content === "string" ? { role, content } : { role: "tool", content: content.map((result) =>
    ({ type: "tool-result", toolCallId: result.tool_use_id, toolName: "get_tide", output: { type: "text", value: result.content } })) },
  toBlock: ({ type, text, toolCallId: id, toolName: name, input, output, error, providerExecuted, providerMetadata }) => {
    const { signature, redactedData: data } = providerMetadata?.anthropic ?? {};
    const { encryptedContent: encrypted_content, errorCode: error_code, ...advice } = output ?? error ?? {};
    if (type === "text") return { type, text };
    if (type === "reasoning") return data ? { type: "redacted_thinking", data } : { type: "thinking", thinking: text, signature };
    if (type === "tool-call") return { type: providerExecuted ? "server_tool_use" : "tool_use", id, name, input };
    return name === "advisor" ? { type: "advisor_tool_result", tool_use_id: id, content: { ...advice, encrypted_content, error_code } } : [];
  },
};

/** @param {{new: boolean, messages: any[], params: any, betas: string[], stream: boolean}} call */
async function send({ params: { model, max_tokens, thinking, tools = [] }, ...call }) {
  if (tools.some((tool) => tool.type && tool.name !== "advisor")) return { unsupported: "this adapter maps no other server tool" };
  history = [...(call.new ? [] : history), ...call.messages.map(toMessage)];
  const errors = [];
  const result = await (call.stream ? streamText : generateText)({
    model: anthropic(model), maxOutputTokens: max_tokens, messages: history, tools: Object.fromEntries(tools.map(toTool)),
    providerOptions: { anthropic: { anthropicBeta: call.betas, thinking: thinking && { ...thinking, budgetTokens: thinking.budget_tokens } } },
    onError: ({ error }) => errors.push(error),
  });
  const [step] = await Promise.resolve(result.steps).catch((error) => void errors.push(error) ?? []);
  if (errors.length) throw errors[0];
  history.push(...step.response.messages);
  const { stopSequence: stop_sequence, usage } = step.providerMetadata?.anthropic ?? {};
  return { message: { content: step.content.flatMap(toBlock), stop_reason: step.rawFinishReason, stop_sequence, usage } };
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await send(JSON.parse(line)).catch((error) => ({ error: error.message ?? String(error) }))));
}
