#!/usr/bin/env node
// Gemini CLI's tool commands, on the run's MCP endpoint. With no argument this lists the tools;
// with a tool's name it calls that, with the arguments on stdin.
const http = require("node:http");
const { text } = require("node:stream/consumers");

// Unlike fetch, node:http puts no time limit on a call.
async function ask(method, params) {
  const headers = {
    Authorization: `Bearer ${process.env.BELAY_RUN_TOKEN}`,
    "Content-Type": "application/json",
    Accept: "application/json, text/event-stream",
  };
  const stream = await new Promise((resolve, reject) =>
    http
      .request(`${process.env.BELAY_TOOLS_URL}/mcp`, { method: "POST", headers }, resolve)
      .on("error", reject)
      .end(JSON.stringify({ jsonrpc: "2.0", id: 1, method, params })),
  ).then(text);
  // The endpoint answers with plain JSON, or with events of which the last is the answer.
  const event = stream.split("\n").findLast((line) => line.startsWith("data: "));
  const data = stream.startsWith("{") ? stream : event?.slice("data: ".length);
  const result = data && JSON.parse(data).result;
  if (!result) throw new Error(stream);
  return result;
}

async function answer(name) {
  if (name) {
    const result = await ask("tools/call", { name, arguments: JSON.parse(await text(process.stdin)) });
    return result.content[0].text;
  }
  const { tools } = await ask("tools/list", {});
  return JSON.stringify(tools.map(({ name, description, inputSchema }) => ({ name, description, parametersJsonSchema: inputSchema })));
}

// Gemini decodes each piece of the output by itself, which would break a character in two.
const ascii = (json) => json.replace(/[^\0-\x7f]/g, (c) => `\\u${c.charCodeAt(0).toString(16).padStart(4, "0")}`);

answer(process.argv[2]).then(
  (json) => process.stdout.write(ascii(json)),
  (error) => {
    console.error(error.message);
    process.exitCode = 1;
  },
);
