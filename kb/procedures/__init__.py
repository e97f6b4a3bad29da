"""Each kind of question: how it is mined, judged, described and counted at other sites."""
