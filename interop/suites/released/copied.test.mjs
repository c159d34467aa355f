// A suite that was written for the msgtape.mjs of version 0.1.0.

import assert from "node:assert/strict";
import { test } from "node:test";
import Anthropic from "@anthropic-ai/sdk";
import { withTape } from "./msgtape.mjs";

test("the agent is greeted", (t) =>
  withTape(t, async (baseURL) => {
    const reply = new Anthropic({ baseURL }).messages.stream({
      model: "claude-sonnet-4-6",
      max_tokens: 1024,
      messages: [{ role: "user", content: "Hello" }],
    });
    assert.equal(await reply.finalText(), "Noted.");
  }));
