from experiments.papers.command import main

raise SystemExit(main())
