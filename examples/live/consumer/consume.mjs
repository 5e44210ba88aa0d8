// A queue consumer that credits an account. It handles one message, and exits with 0 to acknowledge.
import pg from "pg";

/**
 * Both consumers can find no credit, and then both insert one. The transaction does not help.
 * @param {pg.Client} db
 * @param {string} message
 */
async function faulty(db, message) {
  await db.query("BEGIN");
  const earlier = await db.query("SELECT 1 FROM credits WHERE message = $1", [message]);
  if (earlier.rowCount === 0) {
    await db.query("INSERT INTO credits VALUES ($1, 500)", [message]);
  }
  await db.query("COMMIT");
}

/**
 * The insert is the check: a second consumer waits on the first one's row, and then adds none.
 * @param {pg.Client} db
 * @param {string} message
 */
async function mended(db, message) {
  await db.query("BEGIN");
  const claim = await db.query("INSERT INTO inbox VALUES ($1) ON CONFLICT DO NOTHING", [message]);
  if (claim.rowCount === 1) {
    await db.query("INSERT INTO credits VALUES ($1, 500)", [message]);
  }
  await db.query("COMMIT");
}

const [handler, message] = process.argv.slice(2);
const db = new pg.Client({ connectionString: process.env.DATABASE_URL });
await db.connect();
await (handler === "mended" ? mended : faulty)(db, message);
await db.end();
