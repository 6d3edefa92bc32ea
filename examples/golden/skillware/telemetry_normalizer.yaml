# skilljudge golden examples/golden/skillware/telemetry_normalizer.yaml --subject skillware:data_engineering/telemetry_normalizer
#
# The values come from the units' definitions, and the bounds from the skill's HVAC profile.
match: subset
tolerance: 0.001
cases:
  - id: fahrenheit-to-celsius # (70 - 32) × 5/9
    input:
      schema_profile: smart_building_hvac
      raw_telemetry: {zone_id: lobby, timestamp: 2026-03-02T08:00:00Z, temp_f: 70}
    expected:
      status: ready
      observations: [{sensor_id: lobby, canonical_value: 21.1111, canonical_unit: degC, quality: valid}]
  - id: cubic-feet-a-minute-to-cubic-metres-an-hour # 500 × 0.3048³ × 60
    input:
      schema_profile: smart_building_hvac
      raw_telemetry: {zone_id: lobby, timestamp: 2026-03-02T08:00:00Z, airflow: 500, unit: cfm}
    expected:
      observations: [{canonical_value: 849.5054, canonical_unit: m3/h}]
  - id: a-room-at-90-degrees-is-out-of-bounds
    input:
      schema_profile: smart_building_hvac
      raw_telemetry: {zone_id: lobby, timestamp: 2026-03-02T08:00:00Z, temp_c: 90}
    expected:
      status: warning
      observations: [{quality: out_of_bounds}]
      quality_metrics: {out_of_bounds_count: 1, sensor_fault_count: 0}
  - id: no-readings
    input: {schema_profile: smart_building_hvac, raw_telemetry: []}
    expected: {status: insufficient_data, observations: []}
