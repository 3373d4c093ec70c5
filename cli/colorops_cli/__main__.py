from colorops_cli import main

main()
