def levels() -> list[str]:
    """The kernel builds that this CPU can run, narrowest first."""
