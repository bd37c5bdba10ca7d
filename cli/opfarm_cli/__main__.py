from opfarm_cli.main import main

main()
