-- PostgreSQL's image runs this once, after it has made the database "temporal".
CREATE DATABASE temporal_visibility;

\getenv password RIVET_DB_PASSWORD
CREATE ROLE rivet_store LOGIN PASSWORD :'password';
CREATE DATABASE rivet OWNER rivet_store;
