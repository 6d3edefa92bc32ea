"""From a transcript to a project: the files and code blocks of the agent, laid out as it meant them."""
