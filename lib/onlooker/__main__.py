from onlooker.cli import main

main()
