//! Plans are charged together or not at all, wherever their keys are.

use super::*;

fn remaining(decision: &Decision) -> Vec<u64> {
    decision.limits().iter().map(|status| status.remaining).collect()
}

/// On a cluster, the three hash tags are on three nodes.
#[test]
fn a_denial_by_one_limit_leaves_the_others_as_they_were() {
    on_every_backend!(|backend, wait| {
        let plan = |organisation_cost| {
            let limits = [
                limit("{b}user", "5/m"),
                limit("{c}organisation", "4/m").cost(organisation_cost),
                limit("{b}retried", "5/m").id("once"),
                limit("{a}site", "2/h"),
            ];
            Plan::new(limits).at(time(0))
        };
        assert_eq!(remaining(&wait!(backend.charge(&plan(3))).unwrap()), [4, 1, 4, 1]);

        let denial = wait!(backend.charge(&plan(3))).unwrap();
        assert!(matches!(&denial, Decision::Denied(it) if it.retry_after == Some(60 * SECOND)));
        assert_eq!((remaining(&denial), denial.http_status()), (vec![4, 1, 4, 1], 429));
        assert_eq!(remaining(&wait!(backend.peek(&plan(3))).unwrap()), [4, 1, 4, 1]);

        let admission = wait!(backend.charge(&plan(1))).unwrap();
        assert_eq!(remaining(&admission), [3, 0, 4, 0]);
        assert!(admission.limits().iter().all(|status| status.receipt.is_none()));
        // The wait covers a limit that comes after the one that denied.
        let denial = wait!(backend.charge(&plan(1))).unwrap();
        assert_eq!(backend.headers(&plan(1), &denial).retry_after, Some(3600));

        assert!(wait!(backend.charge(&plan(1).force())).unwrap().is_admitted());
        assert!(wait!(backend.charge(&Plan::exempt())).unwrap().is_admitted());
        let twice =
            Plan::new([limit("{b}user", "5/m"), limit("{c}x", "5/m"), limit("{c}x", "5/m")]);
        for wrong in [Plan::new([]), twice, limit("jobs", "1/m").lease().into()] {
            assert!(wait!(backend.charge(&wrong.at(time(0)))).is_err());
        }
        assert_eq!(remaining(&wait!(backend.peek(&plan(1))).unwrap())[0], 2);
    });
}

#[test]
fn an_error_or_an_outage_in_a_later_slot_gives_back_the_earlier_ones() {
    let mut cluster = Cluster::with(3, "cluster-require-full-coverage no");
    cluster.nodes[1].connect().run("SET c no-limiter");
    cluster.nodes[2].kill();
    let first = &cluster.nodes[0];
    with_both_clients!(cluster.urls(), patient(), |client, wait| {
        let with = |other| Plan::new([limit("b", "5/h"), limit(other, "5/h")]);
        assert!(wait!(client.charge(&with("c"))).unwrap_err().to_string().contains("WRONGTYPE"));
        wait_until("the first charge is given back", || used(first, "b", "5/h") == 0);

        assert_eq!(wait!(client.charge(&with("a"))).unwrap().http_status(), 503);
        assert_eq!((used(first, "b", "5/h"), client.outage_counts().kept), (0, 0));

        // A denial by the server stays one, whatever the fallback says of the rest.
        let plan = Plan::new([limit("b", "0/h"), limit("a", "5/h")]);
        let denial = wait!(client.charge(&plan)).unwrap();
        let headers = client.headers(&plan, &denial);
        assert_eq!((denial.http_status(), headers.rate_limit.unwrap()), (429, "\"b\";r=0".into()));
        assert_eq!(headers.policy.unwrap(), "\"b\";q=0;w=3600, \"a\";q=5;w=3600");
    });
    assert_eq!(first.connect().info_number("sw", "sw_admitted"), 4.0);
}

#[test]
fn the_ids_of_plans_do_not_pile_up() {
    let server = Server::start();
    let client = Client::open(server.url(), patient()).unwrap();
    let monthly = Limit::new("k", rule("1000000/month").fixed());
    let size_after = |calls: std::ops::Range<u64>| {
        for call in calls {
            let plan = Plan::from(monthly.clone()).at(time(call * 1000));
            assert!(client.charge(&plan).unwrap().is_admitted());
        }
        server.connect().int("STRLEN k")
    };
    let (early, late) = (size_after(0..500), size_after(500..3000));
    assert!(late < 2 * early + 4096, "{early} bytes, then {late}");
}
