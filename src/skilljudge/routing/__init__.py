"""Offline routers: which skills a query would pick."""
