BEGIN TRANSACTION;
CREATE TABLE deployment (
	format INTEGER NOT NULL, 
	store_id TEXT NOT NULL, 
	lock_file TEXT NOT NULL, 
	log_id TEXT, 
	since BIGINT, 
	stop BIGINT, 
	successor_id TEXT, 
	inherited_local_epsilon DOUBLE NOT NULL, 
	inherited_rho DOUBLE NOT NULL, 
	PRIMARY KEY (format)
);
INSERT INTO "deployment" VALUES(1,'73b8c41761fb032edeb6887bba2f1441','{"fingerprint": "2a266628d2cfe0c3", "format": 2, "plan": {"version": 2, "name": "format-2-secure", "expected_devices": 10, "expected_share_worn": 0.65, "time": {"window": "1h", "period": "2h", "grace": "2m", "revisions": [], "clock_tolerance": "5m", "clock": "utc", "origin": "1970-01-01T00:00:00", "utc_offsets": null}, "heart_rate": null, "device": {"epsilon_per_period": null, "reports_per_period": 2, "mechanism": "optimal", "lifetime_epsilon": null}, "release": {"epsilon_per_period": 10000.0, "delta": 1e-06, "mechanism": "tree", "lifetime_epsilon": null}, "secure": {"leader_key": "hushbeat-public-v0TPiDYMvMdfPLGlsSLq3foKxvXRVyocDJtG39tJzWM0Jt5DrG_LTw-506AaQGutCD3koBpzLoW-aoEzANw0Eg", "helper_key": "hushbeat-public-E3J1juyzdJAH6tbTtRTgtmu_0aPvY-bagdz9j6xKYldu48cp1Roi9lNse11zEmtxNs_mbWL5IMro7-HGu0ngZg"}, "signals": {}, "question": [{"name": "fast", "weight": 1, "signal": null, "reduce": null, "hours": null, "baseline": null, "kind": "yes-no", "above": null, "below": null, "above_bpm": 100.0, "below_bpm": null, "for_at_least": "1m", "consecutive": true, "span": "window"}], "cohorts": ["all"], "dimensions": [], "least_change": {}}, "rho": 9287.849499527747, "strategy": {"kind": "tree", "sizes": [1]}, "questions": [{"name": "fast", "span": "window", "weight": 1, "kind": "yes-no", "measurement": {"signal": {"name": "heart_rate", "title": "heart rate", "unit": "bpm", "typical": 78.0, "spread": 15.0, "highest": 400.0, "normal": false, "share_with_value": null, "daily_change": 5.0, "limits": [0.0, 300.0], "zero_counts": false, "additive": false, "daily": false}, "reduce": "mean", "hours": null, "baseline_days": 0}, "condition": {"above": 100.0, "below": null, "minutes": 1, "consecutive": true}, "oracle": {"method": "direct", "table": {"weights": [[281474976710630, 26], [26, 281474976710630]]}}}], "noise_scales": [[0.010376297517617327]], "shares": false}',NULL,1772323200,NULL,NULL,0.0,0.0);
CREATE TABLE gaps (
	question INTEGER NOT NULL, 
	tier INTEGER NOT NULL, 
	start BIGINT NOT NULL, 
	stop BIGINT NOT NULL, 
	reason TEXT NOT NULL, 
	PRIMARY KEY (question, tier, start)
);
CREATE TABLE hushbeat_alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT hushbeat_alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "hushbeat_alembic_version" VALUES('format_1');
CREATE TABLE nodes (
	question INTEGER NOT NULL, 
	tier INTEGER NOT NULL, 
	level INTEGER NOT NULL, 
	span_start BIGINT NOT NULL, 
	sums BLOB NOT NULL, 
	PRIMARY KEY (question, tier, level, span_start)
);
INSERT INTO "nodes" VALUES(0,0,0,1772323200,X'00000000000000000500000000000000');
CREATE TABLE progress (
	question INTEGER NOT NULL, 
	tier INTEGER NOT NULL, 
	next_span BIGINT NOT NULL, 
	PRIMARY KEY (question, tier)
);
INSERT INTO "progress" VALUES(0,0,1772326800);
CREATE TRIGGER nodes_no_update BEFORE update ON nodes BEGIN SELECT RAISE(ABORT, 'a node is written once'); END;
CREATE TRIGGER nodes_no_delete BEFORE delete ON nodes BEGIN SELECT RAISE(ABORT, 'a node is written once'); END;
CREATE TRIGGER nodes_no_replace BEFORE INSERT ON nodes WHEN EXISTS (SELECT 1 FROM nodes WHERE (question, tier, level, span_start) = (NEW.question, NEW.tier, NEW.level, NEW.span_start)) BEGIN SELECT RAISE(ABORT, 'a node is written once'); END;
COMMIT;
