"""The Docker back end. Everything goes through the `docker` client, so the engine may be on another machine."""
