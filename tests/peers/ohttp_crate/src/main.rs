//! One exchange of Oblivious HTTP, by the crates `ohttp` and `bhttp`. The caller carries the bytes.
//!
//! Arguments: the gateway's key list, `known` or `indeterminate`, a method, a path, the content
//! and any headers as NAME:VALUE. It prints the sealed request, reads the sealed response, and
//! prints that response's status and content. Bytes are in hex.

use std::{env, error::Error, io};

use bhttp::{Message, Mode};
use ohttp::ClientRequest;

fn main() -> Result<(), Box<dyn Error>> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [keys, framing, method, path, content, headers @ ..] = &arguments[..] else {
        return Err("too few arguments".into());
    };
    let mode = match framing.as_str() {
        "known" => Mode::KnownLength,
        "indeterminate" => Mode::IndeterminateLength,
        _ => return Err("no such framing".into()),
    };
    let (scheme, authority) = ("https".into(), "gateway.example".into());
    let mut request = Message::request(
        method.clone().into(),
        scheme,
        authority,
        path.clone().into(),
    );
    for header in headers {
        let (name, value) = header.split_once(':').ok_or("a header has no colon")?;
        request.put_header(name, value);
    }
    request.write_content(hex::decode(content)?);
    let mut plain = Vec::new();
    request.write_bhttp(mode, &mut plain)?;

    let client = ClientRequest::from_encoded_config_list(&hex::decode(keys)?)?;
    let (sealed, exchange) = client.encapsulate(&plain)?;
    println!("{}", hex::encode(sealed));

    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let opened = exchange.decapsulate(&hex::decode(line.trim())?)?;
    let response = Message::read_bhttp(&mut io::Cursor::new(&opened[..]))?;
    let status = response
        .control()
        .status()
        .ok_or("this is not a response")?;
    println!("{} {}", status.code(), hex::encode(response.content()));
    Ok(())
}
