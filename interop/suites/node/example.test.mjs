import assert from "node:assert/strict";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import { withTape } from "../../../helpers/msgtape.mjs";

test("the agent is greeted", (t) =>
  withTape(t, async (baseURL) => {
    const reply = new Anthropic({ baseURL }).messages.stream({
      model: "claude-sonnet-4-6",
      max_tokens: 1024,
      messages: [{ role: "user", content: "Hello" }],
    });
    assert.match(await reply.finalText(), /Hello/);
  }));
