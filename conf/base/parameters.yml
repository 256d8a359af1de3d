# Your own settings go in conf/local/parameters.yml, or after --params. For example:
#
# output_dir: runs/first
# runtime:
#   workers: 4
