use crate::{Server, wait_until};

/// Primaries that share the slots evenly.
pub struct Cluster {
    pub nodes: Vec<Server>,
}

impl Cluster {
    /// Three primaries.
    pub fn start() -> Self {
        Self::with(3, "")
    }

    /// `count` primaries, each with more lines of configuration.
    pub fn with(count: usize, config: &str) -> Self {
        let nodes: Vec<_> = (0..count).map(|_| start_node(config)).collect();
        for (index, node) in nodes.iter().enumerate() {
            let mut connection = node.connect();
            let (first, last) = (16_384 * index / count, 16_384 * (index + 1) / count - 1);
            connection.run(&format!("CLUSTER ADDSLOTSRANGE {first} {last}"));
            connection.run(&format!("CLUSTER SET-CONFIG-EPOCH {}", index + 1));
        }
        for (index, node) in nodes.iter().enumerate() {
            nodes[..index].iter().for_each(|earlier| meet(earlier, node));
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

    /// The index of the node that serves `key`.
    pub fn owner(&self, key: &str) -> usize {
        let owns = |node: &Server| node.connect().attempt::<i64>(&format!("EXISTS {key}")).is_ok();
        self.nodes.iter().position(owns).expect("an owner")
    }

    /// A replica of the node at `index`, once it is in sync.
    pub fn replica(&self, index: usize) -> Server {
        let (primary, replica) = (&self.nodes[index], start_node(""));
        meet(&replica, primary);
        let follow = format!("CLUSTER REPLICATE {}", primary.connect().text("CLUSTER MYID"));
        wait_until("the nodes have met", || replica.connect().attempt::<()>(&follow).is_ok());
        primary.sync(&replica);
        replica
    }
}

fn start_node(config: &str) -> Server {
    Server::with(&format!("cluster-enabled yes\ncluster-port {{bus-port}}\n{config}"))
}

fn meet(node: &Server, other: &Server) {
    let (_, bus_port): (String, u16) = other.connect().query("CONFIG GET cluster-port");
    node.connect().run(&format!("CLUSTER MEET 127.0.0.1 {} {bus_port}", other.port));
}
