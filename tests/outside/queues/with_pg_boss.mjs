// pg-boss.
//
// Faulty: only `singletonKey` stops a repeat, and on a standard queue it does nothing.
// Sound: the mail carries the order as its key.
//
// A crashed job stays active. A sweep retries it 15 minutes after it started.
import PgBoss from "pg-boss";
import { SOUND, mail, serve } from "./support.mjs";

const [role, port] = process.argv.slice(2);
const boss = new PgBoss({
  connectionString: process.env.DATABASE_URL,
  migrate: role === "migrate",
  schedule: false,
  supervise: role === "consume",
  // A shortened sweep: by default the first comes two minutes after the start.
  maintenanceIntervalSeconds: 1,
}).on("error", console.error);
await boss.start();

if (role === "consume") {
  const receipt = ([{ data }]) => mail(data.order, SOUND ? data.order : undefined);
  await boss.work("receipts", { pollingIntervalSeconds: 0.5 }, receipt);
} else if (role === "migrate") {
  await boss.createQueue("receipts");
  await boss.stop({ graceful: false });
} else {
  const retryLimit = 100;
  serve(port, (order) => boss.send("receipts", { order }, { singletonKey: order, retryLimit }));
}
