//! TLS on the service's own addresses.

use std::path::Path;
use std::sync::Arc;

use rustls::pki_types::pem::{self, PemObject};
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::WebPkiClientVerifier;
use rustls::{RootCertStore, ServerConfig};

use crate::Fault;
use crate::cli::Tls;

/// Reads the files as they are now. `None` if the flags ask for no TLS.
pub fn load(flags: &Tls) -> Result<Option<Arc<ServerConfig>>, Fault> {
    // The client's connections to Redis use this provider too.
    #[allow(deprecated, reason = "the other provider is a C library that takes minutes to build")]
    let provider = rustls::crypto::ring::default_provider();
    _ = provider.clone().install_default();
    let provider = Arc::new(provider);
    let (Some(chain), Some(key)) = (&flags.tls_cert, &flags.tls_key) else { return Ok(None) };
    let verifier = match &flags.tls_client_ca {
        None => WebPkiClientVerifier::no_client_auth(),
        Some(path) => {
            let mut roots = RootCertStore::empty();
            certificates(path)?.into_iter().try_for_each(|root| roots.add(root))?;
            WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build()?
        }
    };
    // The parser's own message can quote a line of the key.
    let private = PrivateKeyDer::from_pem_file(key).map_err(|cause| match cause {
        pem::Error::Io(cause) => format!("{}: {cause}", key.display()),
        _ => format!("{}: there is no PEM private key here", key.display()),
    })?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(verifier)
        .with_single_cert(certificates(chain)?, private)
        .map_err(|cause| format!("{} and {}: {cause}", chain.display(), key.display()))?;
    config.alpn_protocols = vec![b"h2".into(), b"http/1.1".into()];
    Ok(Some(config.into()))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(certificates) if !certificates.is_empty() => Ok(certificates),
        Err(pem::Error::Io(cause)) => Err(format!("{}: {cause}", path.display())),
        _ => Err(format!("{}: there is no PEM certificate here", path.display())),
    }
}
