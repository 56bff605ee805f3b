from rapport_service.cli import main

main()
