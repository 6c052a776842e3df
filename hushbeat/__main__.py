from hushbeat.cli import main

main()
