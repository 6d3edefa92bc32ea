from skilljudge.cli.app import main

main()
