// Handlers on one node-redis connection. RESP3 lets it subscribe and still send commands.
import { createClient } from "@redis/client";
import { charge, serve } from "./support.mjs";

const cache = createClient({ url: process.env.REDIS_URL, RESP: 3 }).on("error", console.error);
await cache.connect();
await cache.subscribe("settings", console.log);

serve({
  async lock(order) {
    const lease = { condition: "NX", expiration: { type: "EX", value: 30 } };
    if (!(await cache.set(`lock:${order}`, "held", lease))) return 409;
    try {
      await charge(order, order);
    } finally {
      await cache.del(`lock:${order}`);
    }
  },
  async check_then_act(order) {
    if (!(await cache.exists(`credit:${order}`))) await cache.incr(`credit:${order}`);
  },
});
