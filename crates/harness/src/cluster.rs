use crate::{Server, wait_until};

/// Three primaries that share the slots evenly.
pub struct Cluster {
    pub nodes: Vec<Server>,
}

impl Cluster {
    pub fn start() -> Self {
        let nodes: Vec<_> =
            (0..3).map(|_| Server::with("cluster-enabled yes\ncluster-port {bus-port}")).collect();
        for (index, node) in nodes.iter().enumerate() {
            let mut connection = node.connect();
            let (first, last) = (16_384 * index / 3, 16_384 * (index + 1) / 3 - 1);
            connection.run(&format!("CLUSTER ADDSLOTSRANGE {first} {last}"));
            connection.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        }
        for (index, node) in nodes.iter().enumerate() {
            let (_, bus_port): (String, u16) = node.connect().query("CONFIG GET cluster-port");
            for earlier in &nodes[..index] {
                earlier.connect().run(&format!("CLUSTER MEET 127.0.0.1 {} {bus_port}", node.port));
            }
        }
        for node in &nodes {
            let mut connection = node.connect();
            wait_until("the cluster forms", || {
                connection.text("CLUSTER INFO").contains("cluster_state:ok")
            });
        }
        Self { nodes }
    }

    pub fn urls(&self) -> Vec<String> {
        self.nodes.iter().map(Server::url).collect()
    }
}
