// Uses /mcp through the official TypeScript client, and prints what it saw. Run it where the client is installed.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";

const { SIGNOFF_URL, SIGNOFF_TOKEN, NEGOTIATION } = process.env;
const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: NEGOTIATION } });
const requestInit = { headers: { Authorization: `Bearer ${SIGNOFF_TOKEN}` } };
await client.connect(new StreamableHTTPClientTransport(new URL(`${SIGNOFF_URL}/mcp`), { requestInit }));

const { tools } = await client.listTools();
const refund = { name: "refund", arguments: { order_id: "7", amount: 20 } };
const first = await client.callTool(refund);
const retried = await client.callTool(refund);
console.log(JSON.stringify({ revision: client.getNegotiatedProtocolVersion(), tools, first, retried }));

let last = first;
while (["waiting", "running"].includes(last.structuredContent.status)) {
  last = await client.callTool({ name: "signoff_status", arguments: { id: first.structuredContent.id } });
}
console.log(JSON.stringify(last));
await client.close();
