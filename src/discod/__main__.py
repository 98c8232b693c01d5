from discod.cli import main

main()
