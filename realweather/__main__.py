from realweather.cli.app import main

main()
