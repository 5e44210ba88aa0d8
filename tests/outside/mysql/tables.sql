CREATE TABLE inbox (id varchar(64) PRIMARY KEY);
CREATE TABLE shipments (n serial, order_id varchar(64) NOT NULL, KEY (order_id));
CREATE TABLE old_shipments (order_id varchar(64) NOT NULL) ENGINE = MyISAM;
CREATE TABLE jobs (
    id varchar(64) PRIMARY KEY,
    holder varchar(64),
    touched timestamp NOT NULL DEFAULT CURRENT_TIMESTAMP ON UPDATE CURRENT_TIMESTAMP,
    done boolean NOT NULL DEFAULT false
);
DELIMITER //
CREATE PROCEDURE ship_once(wanted varchar(64)) BEGIN
    IF NOT EXISTS (SELECT 1 FROM shipments WHERE order_id = wanted) THEN
        INSERT INTO shipments (order_id) VALUES (wanted);
    END IF;
END //
