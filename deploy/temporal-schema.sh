#!/bin/sh
# Makes Temporal's tables, or brings them up to date. SQL_* variables say where PostgreSQL is.
set -eu

schemas=${TEMPORAL_SCHEMAS:-/etc/temporal/schema}/postgresql/v12

migrate() { # DATABASE SCHEMA
  temporal-sql-tool --database "$1" setup-schema --version 0.0
  temporal-sql-tool --database "$1" update-schema --schema-dir "$schemas/$2/versioned"
}

migrate temporal temporal
migrate temporal_visibility visibility
