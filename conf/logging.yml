version: 1
disable_existing_loggers: false

formatters:
  plain:
    format: "%(asctime)s %(message)s"
    datefmt: "%H:%M:%S"

handlers:
  # Kedro's own handler reads square brackets in a message as markup.
  console:
    class: logging.StreamHandler
    formatter: plain
    stream: ext://sys.stdout

loggers:
  alzmodels: {level: INFO}
  kedro: {level: WARNING}
  # These two repeat an error that the command reports itself.
  kedro.pipeline.node: {level: CRITICAL}
  alzmodels.runtime.runner: {level: CRITICAL}

root:
  handlers: [console]
