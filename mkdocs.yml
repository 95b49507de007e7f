site_name: "qverdict: simulated sample"
