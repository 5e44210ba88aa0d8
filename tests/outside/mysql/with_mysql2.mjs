// Handlers on mysql2's pool and prepared statements. cases.toml has their verdicts.
import { createPool } from "mysql2/promise";
import { serve } from "../live/support.mjs";

const pool = createPool(process.env.DATABASE_URL);

serve({
  // The order is a number, which mysql2 sends as a double.
  async inbox(order) {
    const db = await pool.getConnection();
    try {
      await db.beginTransaction();
      await db.execute("INSERT INTO inbox VALUES (?)", [Number(order)]);
      await db.execute("INSERT INTO shipments (order_id) VALUES (?)", [Number(order)]);
      await db.commit();
    } catch (error) {
      await db.rollback();
      if (error.code !== "ER_DUP_ENTRY") throw error;
    } finally {
      db.release();
    }
  },

  async claim_first(order) {
    const [claim] = await pool.execute("INSERT IGNORE INTO inbox VALUES (?)", [order]);
    if (claim.affectedRows) await pool.execute("INSERT INTO shipments (order_id) VALUES (?)", [order]);
  },

  // At this level the statement's read takes no lock, so two of them can overlap.
  async where_not_exists(order) {
    const db = await pool.getConnection();
    try {
      await db.query("SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED");
      const sql = `INSERT INTO shipments (order_id) SELECT ? FROM dual
        WHERE NOT EXISTS (SELECT 1 FROM shipments WHERE order_id = ?)`;
      await db.execute(sql, [order, order]);
    } finally {
      db.release();
    }
  },
});
