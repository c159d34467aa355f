// A `msgtape conform client` adapter for Vercel's AI SDK: npm install ai @ai-sdk/anthropic
import { createInterface } from "node:readline";
import { createAnthropic } from "@ai-sdk/anthropic";
import { generateText, jsonSchema, streamText } from "ai";

const anthropic = createAnthropic({ baseURL: `${process.env.ANTHROPIC_BASE_URL}/v1` });
/** @type {import("ai").ModelMessage[]} */
let history = [];

/** @param {{new: boolean, messages: any[], params: any, betas: string[], stream: boolean}} call */
async function send({ params: { model, max_tokens, thinking, tools = [], ...more }, ...call }) {
  if (more.mcp_servers || more.context_management || tools.some(isSearch)) {
    return { unsupported: "our adapter lacks this, though the library may have it" };
  }
  const declared = Object.fromEntries(tools.map(toTool));
  history = [...(call.new ? [] : history), ...call.messages.map(toMessage)];
  const budgeted = thinking && { type: thinking.type, budgetTokens: thinking.budget_tokens };
  const options = {
    model: anthropic(model),
    maxOutputTokens: max_tokens - (thinking?.budget_tokens ?? 0), // the SDK adds the budget
    messages: history,
    tools: declared,
    providerOptions: { anthropic: { anthropicBeta: call.betas, thinking: budgeted } },
  };
  const result = call.stream ? streamText(options) : await generateText(options);
  const recovered = "fullStream" in result ? await drain(result.fullStream) : undefined;
  const [step] = await result.steps;
  const { content, response, usage, finishReason, rawFinishReason, providerMetadata } = step;
  history.push(...response.messages);
  const message = {
    content: content.flatMap(toBlock),
    stop_reason: rawFinishReason,
    stop_sequence: providerMetadata?.anthropic?.stopSequence,
    usage: { input_tokens: usage.inputTokens, output_tokens: usage.outputTokens },
  };
  return { message, incomplete: finishReason === "interrupted", recovered_from: recovered };
}

/**
 * An error part does not end the stream. It is a failure only if the SDK cannot finish the reply.
 * @param {AsyncIterable<any>} parts @returns {Promise<string | undefined>}
 */
async function drain(parts) {
  let error;
  let finishReason = "error";
  for await (const part of parts) {
    if (part.type === "error") error ??= part.error;
    if (part.type === "finish") finishReason = part.finishReason;
  }
  if (error && ["error", "interrupted"].includes(finishReason)) throw error;
  return error?.message ?? error;
}

/** @param {{name?: string}} tool */
const isSearch = ({ name }) => name === "web_search";

// The SDK has shapes of its own, which the next three functions translate.

/** @param {any} tool */
function toTool({ name, model, description, input_schema, allowed_callers: allowedCallers }) {
  if (name === "advisor") return [name, anthropic.tools.advisor_20260301({ model })];
  if (name === "code_execution") return [name, anthropic.tools.codeExecution_20250825()];
  const providerOptions = { anthropic: { allowedCallers } };
  return [name, { description, inputSchema: jsonSchema(input_schema), providerOptions }];
}

/** @param {{content: string | any[]}} message @returns {import("ai").ModelMessage} */
function toMessage({ content }) {
  if (typeof content === "string") return { role: "user", content };
  const named = /** @type {const} */ ({ type: "tool-result", toolName: "get_tide" });
  const results = content.map(({ tool_use_id: toolCallId, content: value }) => {
    return { ...named, toolCallId, output: /** @type {const} */ ({ type: "text", value }) };
  });
  return { role: "tool", content: results };
}

/** @param {any} part @returns {object | object[]} */
function toBlock({ type, text, toolCallId: id, toolName: name, input, ...part }) {
  const { signature, redactedData: data } = part.providerMetadata?.anthropic ?? {};
  if (type === "text") return { type, text };
  if (type === "reasoning" && data) return { type: "redacted_thinking", data };
  if (type === "reasoning") return { type: "thinking", thinking: text, signature };
  if (type === "tool-call" && name !== "advisor") return { type: "tool_use", id, name, input };
  if (type === "tool-call") return { type: "server_tool_use", id, name, input };
  if (name !== "advisor") return [];
  const { encryptedContent, errorCode, ...advice } = part.output ?? part.error;
  const content = { ...advice, encrypted_content: encryptedContent, error_code: errorCode };
  return { type: "advisor_tool_result", tool_use_id: id, content };
}

for await (const line of createInterface({ input: process.stdin })) {
  const answer = await send(JSON.parse(line)).catch((why) => ({ error: why.message ?? why }));
  console.log(JSON.stringify(answer));
}
