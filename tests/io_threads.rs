//! Many connections pipeline every command to a server with I/O threads, an AOF and a replica.

use rand::prelude::*;
use redis::Value;
use sliding_window_harness::Cluster;

use crate::support::*;
use crate::traffic::{LASTING, any_call};

const CONFIG: &str = "io-threads 2\nio-threads-do-reads yes\nappendonly yes";

fn assert_survives_load(server: &mut Server, replica: &Server) {
    let mut redis = server.connect();
    // Valkey would start its threads only under a load that a busy machine may not reach.
    let _ = redis.attempt::<()>("CONFIG SET io-threads-always-active yes");
    let mut rounds = 0;
    wait_until("the I/O threads have read commands", || {
        on_threads(16, |client| {
            let (mut redis, mut random) =
                (server.connect(), StdRng::seed_from_u64((rounds * 16 + client) as u64));
            let pair = format!(
                "SW.MACQUIRE {{slot}}pair{client} 366d 9999999 AND {{slot}}pairs 366d 9999999 PACKED"
            );
            for _ in 0..100 {
                assert_eq!(redis.pipeline::<i64>(vec![pair.clone(); 30]), [1; 30]);
            }
            for batch in 0..100 {
                let time = T0 + (rounds * 100 + batch) * 100_000;
                redis.pipeline::<Value>(
                    (0..30).map(|_| any_call(&mut random, &LASTING, Some(time))),
                );
            }
        });
        rounds += 1;
        redis.info_number("stats", "io_threaded_reads_processed") > 0.0
    });
    assert_eq!(redis.int("SW.AVAILABLE {slot}pairs 366d 9999999"), 9_999_999 - rounds * 48_000);
    for name in redis.query::<Vec<String>>("COMMAND LIST FILTERBY MODULE sw") {
        let stats = redis.text("INFO commandstats").to_lowercase();
        assert!(stats.contains(&format!("cmdstat_{}:", name.to_lowercase())), "no {name}");
    }

    let before = dataset(&mut redis);
    server.sync(replica);
    assert_eq!(replica.connect().text("DEBUG DIGEST"), redis.text("DEBUG DIGEST"));
    assert_eq!(redis.info_number("stats", "sync_full"), 1.0);
    let digest = redis.text("DEBUG DIGEST");
    server.signal("TERM");
    assert!(server.exits_cleanly());
    server.restart();
    let mut redis = server.connect();
    assert_eq!(redis.text("DEBUG DIGEST"), digest);
    wait_until("the server serves its keys", || redis.attempt::<i64>("EXISTS slot").is_ok());
    assert_eq!(dataset(&mut redis), before);
}

#[test]
fn a_server_stays_up_and_its_aof_reloads_to_the_same_data() {
    let mut server = Server::with(CONFIG);
    let replica = server.replica("");
    assert_survives_load(&mut server, &replica);
}

#[test]
fn so_does_a_cluster_node() {
    let mut cluster = Cluster::with(1, CONFIG);
    let replica = cluster.replica(0);
    assert_survives_load(&mut cluster.nodes[0], &replica);
}
