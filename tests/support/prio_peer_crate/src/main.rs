//! The `prio` crate as a peer for two aggregators: `prio-peer ACTION CTX KEY TYPE [PARAMETER]...`.
//!
//! Each line of input is a report, in fields separated by commas. Bytes are in hexadecimal.
//! - `shard`: nonce, integers... -> public share, leader's share, helper's share
//! - `verify`: nonce, public share, leader's share, helper's share
//!   -> both verifier shares, the message, both output shares; or `rejected`
//! - `count`: as `verify`, on each report PASSES times, and prints only how many were accepted

use prio::codec::{Encode, ParameterizedDecode};
use prio::vdaf::prio3::Prio3;
use prio::vdaf::{Aggregator, Client, VerifyTransition};
use std::error::Error;

type Outcome<T> = Result<T, Box<dyn Error>>;

fn bytes(hex: &str) -> Vec<u8> {
    let byte = |at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap();
    (0..hex.len()).step_by(2).map(byte).collect()
}

fn print(fields: &[Vec<u8>]) {
    let hex = |field: &Vec<u8>| field.iter().map(|byte| format!("{byte:02x}")).collect();
    println!(
        "{}",
        fields.iter().map(hex).collect::<Vec<String>>().join(",")
    );
}

fn verify<V>(vdaf: &V, ctx: &[u8], key: &[u8; 32], report: &[Vec<u8>]) -> Outcome<Vec<Vec<u8>>>
where
    V: Aggregator<32, 16, AggregationParam = ()>,
{
    let nonce = report[0].as_slice().try_into()?;
    let public = V::PublicShare::get_decoded_with_param(vdaf, &report[1])?;
    let (mut states, mut verifiers, mut fields) = (vec![], vec![], vec![]);
    for role in 0..2 {
        let input = V::InputShare::get_decoded_with_param(&(vdaf, role), &report[2 + role])?;
        let (state, verifier) = vdaf.verify_init(key, ctx, role, &(), nonce, &public, &input)?;
        fields.push(verifier.get_encoded()?);
        states.push(state);
        verifiers.push(verifier);
    }
    let message = vdaf.verifier_shares_to_message(ctx, &(), verifiers)?;
    fields.push(message.get_encoded()?);
    for state in states {
        match vdaf.verify_next(ctx, state, message.clone())? {
            VerifyTransition::Finish(output) => fields.push(output.get_encoded()?),
            VerifyTransition::Continue(..) => unreachable!("Prio3 has one round"),
        }
    }
    Ok(fields)
}

fn run<V>(vdaf: V, args: &[String], measurement: fn(Vec<u128>) -> V::Measurement) -> Outcome<()>
where
    V: Client<16> + Aggregator<32, 16, AggregationParam = ()>,
{
    let (action, ctx) = (args[1].as_str(), bytes(&args[2]));
    let key = bytes(&args[3]).as_slice().try_into()?;
    let passes = std::env::var("PASSES").map_or(Ok(1), |text| text.parse())?;
    let mut accepted = 0;
    for line in std::io::stdin().lines() {
        let line = line?;
        let fields: Vec<_> = line.split(',').collect();
        if action == "shard" {
            let nonce = bytes(fields[0]).as_slice().try_into()?;
            let values = fields[1..]
                .iter()
                .map(|text| text.parse().unwrap())
                .collect();
            let (public, inputs) = vdaf.shard(&ctx, &measurement(values), &nonce)?;
            print(&[
                public.get_encoded()?,
                inputs[0].get_encoded()?,
                inputs[1].get_encoded()?,
            ]);
            continue;
        }
        let report: Vec<_> = fields.into_iter().map(bytes).collect();
        if action == "count" {
            accepted += (0..passes)
                .filter(|_| verify(&vdaf, &ctx, &key, &report).is_ok())
                .count();
        } else if let Ok(fields) = verify(&vdaf, &ctx, &key, &report) {
            print(&fields);
        } else {
            println!("rejected");
        }
    }
    if action == "count" {
        println!("{accepted}");
    }
    Ok(())
}

fn main() -> Outcome<()> {
    let args: Vec<String> = std::env::args().collect();
    let n: Vec<usize> = args[5..].iter().map(|text| text.parse().unwrap()).collect();
    match args[4].as_str() {
        "Count" => run(Prio3::new_count(2)?, &args, |values| values[0] == 1),
        "Sum" => run(Prio3::new_sum(2, n[0] as u64)?, &args, |values| {
            values[0] as u64
        }),
        "SumVec" => run(
            Prio3::new_sum_vec(2, n[1] as u128, n[0], n[2])?,
            &args,
            |values| values,
        ),
        "Histogram" => run(Prio3::new_histogram(2, n[0], n[1])?, &args, |values| {
            values[0] as usize
        }),
        "MultihotCountVec" => {
            let vdaf = Prio3::new_multihot_count_vec(2, n[0], n[1], n[2])?;
            run(vdaf, &args, |values| {
                values.iter().map(|&value| value == 1).collect()
            })
        }
        other => Err(format!("no such type: {other}").into()),
    }
}
