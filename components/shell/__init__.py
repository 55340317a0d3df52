"""The server, the frame around the pages, and the callbacks that serve them all."""
