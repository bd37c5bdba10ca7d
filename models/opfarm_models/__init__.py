"""The database, and the messages and broker settings that server and workers share."""
