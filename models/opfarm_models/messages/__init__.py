"""What crosses HTTP. Nothing here imports SQLAlchemy."""
