#![cfg(test)]
use super::*;
use soroban_sdk::{testutils::Address as _, Address, Env};

fn deploy(env: &Env) -> TokenClient<'_> {
    TokenClient::new(env, &env.register(Token, (Address::generate(env),)))
}

#[test]
fn the_admin_mints() {
    let env = Env::default();
    env.mock_all_auths();
    let (token, holder) = (deploy(&env), Address::generate(&env));
    token.mint(&holder, &7);
    assert_eq!(token.balance(&holder), 7);
}

#[test]
fn nobody_else_mints() {
    let env = Env::default();
    assert!(deploy(&env).try_mint(&Address::generate(&env), &7).is_err());
}
