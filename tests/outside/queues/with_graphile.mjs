// graphile-worker.
//
// Faulty: the mail's key is the job's id, so a second job for the order has another key.
// Sound: the key is the order.
//
// A crashed job stays locked. A sweep unlocks it after four hours.
import { makeWorkerUtils, run } from "graphile-worker";
import { SOUND, mail, serve } from "./support.mjs";

const [role, port] = process.argv.slice(2);
const connectionString = process.env.DATABASE_URL;

if (role === "consume") {
  const receipt = ({ order }, { job }) => mail(order, SOUND ? order : `job-${job.id}`);
  const runner = await run({
    connectionString,
    taskList: { receipt },
    pollInterval: 500,
    // A shortened sweep: by default the first comes at a random time in the first minute.
    minResetLockedInterval: 400,
    maxResetLockedInterval: 500,
  });
  await runner.promise;
} else {
  const utils = await makeWorkerUtils({ connectionString });
  serve(port, (order) => utils.addJob("receipt", { order }));
}
