from zoo_core.cli import console

console()
