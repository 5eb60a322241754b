from kernwise.cli import main

main()
