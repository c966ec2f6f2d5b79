# Every check of the official conformance suite that is run and may fail, with
# its reason. The suite fails the run if one of them starts to pass.

client:
  # The gateway shows no form. It gives the question's schema, defaults included,
  # to its caller, and passes on the caller's answer with nothing filled in.
  - elicitation-sep1034-client-defaults

server:
  # These need the suite's own diagnostic tools.
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
  # MCP mode declares only tools. Prompts and resources are reached through them.
  - caching:sep-2549-prompts-list-caching-hints
  - caching:sep-2549-resources-list-caching-hints
  - caching:sep-2549-resources-templates-list-caching-hints
