from brood_spark.cli import main

main()
